"""Messages generated from proto/ by sdk/generate.sh."""
