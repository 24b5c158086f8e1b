"""The tests. This file lets them import `test.support` from here, and not from the standard library."""
