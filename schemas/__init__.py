"""What callers send and get back. Each default, bound and description stands once, here."""
