"""Synthetic conversations at a cinema's box office."""

import json
import random

CITIES = ["leeds", "porto", "ghent", "turin", "basel", "cork", "malmo", "graz"]
DAYS = ["monday", "tuesday", "friday", "sunday"]
WHICH_CITY = "which city are you in?"
WHICH_DAY = "which day suits you?"


def format_confirmation(city, day):
    return f"booked: {city} on {day}"


def build_conversation(*texts):
    roles = ("user", "assistant")
    return [{"role": roles[index % 2], "content": text} for index, text in enumerate(texts)]


def generate_bookings(count, cities=CITIES, seed=0):
    """The user may omit the city or the day, and may change the city at the end."""
    rng = random.Random(seed)
    conversations = []
    for _ in range(count):
        city, new_city = rng.sample(cities, 2)
        day = rng.choice(DAYS)
        names_city = rng.random() < 0.5
        names_day = rng.random() < 0.5
        texts = [rng.choice(["i want a ticket", "one seat please", "can i see a film"])]
        if names_city:
            texts[0] += f" in {city}"
        else:
            texts += [WHICH_CITY, f"i am in {city}"]
        if names_day:
            texts[0] += f" on {day}"
        else:
            texts += [WHICH_DAY, f"on {day}"]
        texts.append(format_confirmation(city, day))
        if rng.random() < 0.5:
            texts += [f"sorry, make that in {new_city}", format_confirmation(new_city, day)]
        conversations.append(build_conversation(*texts))
    return conversations


def list_replies(cities=CITIES):
    confirmations = [format_confirmation(city, day) for city in cities for day in DAYS]
    return [WHICH_CITY, WHICH_DAY, *confirmations]


def list_turns(conversations):
    """Return each reply after its history."""
    return [
        (messages[:index], messages[index]["content"])
        for messages in conversations
        for index in range(1, len(messages), 2)
    ]


def format_jsonl(conversations):
    return "".join(json.dumps({"messages": messages}) + "\n" for messages in conversations)
