"""The methods of Ußfeller's paper that are not the default."""
