"""The plate renderer: typefaces, registrations, designs, and what a camera does to them."""
