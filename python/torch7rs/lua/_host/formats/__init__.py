"""The file formats that Lua leaves to Python."""
