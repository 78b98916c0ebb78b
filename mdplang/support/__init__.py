"""What every other group stands on: errors, files, CSV tables, machine code, threads and memory."""
