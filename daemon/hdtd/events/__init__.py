"""What becomes of a vehicle: lists, the store, delivery and travel times."""
