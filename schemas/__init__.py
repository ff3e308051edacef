"""The shape of everything that is read or stored."""
