"""Autoencoder architectures. Each module defines the network and the loss of one or more kinds."""
