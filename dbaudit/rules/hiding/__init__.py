"""Deleting items from baskets until chosen rules cannot be mined."""
