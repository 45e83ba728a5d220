"""Judges slates by what customers went on to buy."""
