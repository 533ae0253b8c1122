# Each of these modules that Python imports has the types of the .py file that it stands in for.
MODULES: frozenset[str]
