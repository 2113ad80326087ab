"""Workers on other hosts: the protocol, the hub's side of it, and the worker's."""
