package diagnose

import (
	"fmt"

	"muster/internal/model"
)

// AuthMethodFailing is the finding of an auth method whose provider the leader cannot use.
const AuthMethodFailing Code = "auth-method-failing"

func failingAuthMethods(faults []model.AuthMethodFault) (findings []Finding) {
	for _, fault := range faults {
		findings = append(findings, Finding{
			Code: AuthMethodFailing, Severity: Warning,
			Command: "muster acl auth-method read -name " + fault.Name,
			Summary: fmt.Sprintf("The identity provider of auth method %s cannot be used", fault.Name),
			Detail: fmt.Sprintf("The leader found: %s. Logins fail now, or will once the cached keys are too old. "+
				"Make sure that every server can reach the provider, and that the method's URL, CA certificate and credentials are right.", fault.Error),
		})
	}
	return findings
}
