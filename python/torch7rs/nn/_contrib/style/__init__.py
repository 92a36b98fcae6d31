"""The layers of the projects that published style-transfer models."""
