"""The default trainer for rows: tables, vectors and images."""
