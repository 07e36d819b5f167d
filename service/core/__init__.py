"""What every layer shares: context, cost, errors, messages and settings."""
