package server

// ServeRead lets a test serve a read that package op does not declare.
var ServeRead = (*Server).read
