"""The competence model: its fit, its validation, and tiers and trajectories. They need torch."""
