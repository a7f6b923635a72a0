"""What every tier shares. Nothing here imports a tier."""
