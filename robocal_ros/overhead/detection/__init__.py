"""The steps that every frame takes, at a venue that has been learnt."""
