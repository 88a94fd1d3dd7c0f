// Package authmethod finds out who bears a credential, and what binding rules give them.
//
// Each type of method (jwt.go, oidc.go, kubernetes.go, aws.go) turns a credential into an
// Identity. A Method adds the stored settings and the limits, and bind.go applies its
// rules. Verifier and Keys check JWTs, for auto_config and the mesh's proxy too.
//
// Errors here are for the operator. They say why a credential was refused, so a caller
// must not pass them on to its bearer.
package authmethod
