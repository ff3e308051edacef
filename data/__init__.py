"""The bundled example: the Adult census table and its study file."""
