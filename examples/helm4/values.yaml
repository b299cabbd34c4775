# The Application to wait for.
app: database
