"""What is stored: the model file, the schema of each part, and the migrations from earlier formats."""
