"""Libraries that Towline works with once the application has imported them."""
