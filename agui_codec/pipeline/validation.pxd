# Compiled as it is: its closures halve their time without any C types.
