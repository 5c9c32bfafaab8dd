package ssh

// Classified reports whether an option of "ssh -G" is in one of the tables.
var Classified = classified
