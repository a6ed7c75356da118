"""The only code that imports dpctl: devices, compiling, allocating, launching and order."""
