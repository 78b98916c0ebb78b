"""All the code that a bound depends on."""
