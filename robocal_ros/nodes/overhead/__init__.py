"""The nodes that turn an overhead camera's segments into tracks and the league's packets."""
