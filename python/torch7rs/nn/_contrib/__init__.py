"""The classes of other packages that published models hold, with a file or a folder for each package."""
