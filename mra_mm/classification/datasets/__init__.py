"""Classification data sets. All give BGR images, like the stack's image loader."""
