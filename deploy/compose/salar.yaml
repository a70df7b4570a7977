# Salar's configuration: docs/configuration.md has the keys.
# retention: 400d

# Keep this list last, as the stack's own tokens are appended to it. Paste entries into it
# indented as `salar token` prints them.
tokens:
