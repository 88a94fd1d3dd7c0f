package authmethod

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"muster/internal/security/authmethod/awslogin"
)

type awsConfig struct {
	BoundIAMPrincipalARNs  []string
	EnableIAMEntityDetails bool
	IAMEntityTags          []string
	ServerIDHeaderValue    string
	MaxRetries             int
	IAMEndpoint            string
	STSEndpoint            string
	AllowedSTSHeaderValues []string
}

// awsIAM sends the caller's signed requests to AWS, which says who signed them.
type awsIAM struct {
	awsConfig
	client *http.Client
}

func newAWS(config awsConfig) (*awsIAM, error) {
	if len(config.BoundIAMPrincipalARNs) == 0 {
		return nil, errors.New("BoundIAMPrincipalARNs is required")
	}
	if len(config.IAMEntityTags) > 0 && !config.EnableIAMEntityDetails {
		return nil, errors.New("IAMEntityTags needs EnableIAMEntityDetails")
	}
	for _, arn := range config.BoundIAMPrincipalARNs {
		if err := checkBoundARN(arn, config.EnableIAMEntityDetails); err != nil {
			return nil, fmt.Errorf("BoundIAMPrincipalARNs: %w", err)
		}
	}
	for field, endpoint := range map[string]string{"STSEndpoint": config.STSEndpoint, "IAMEndpoint": config.IAMEndpoint} {
		if err := checkURL(field, endpoint); endpoint != "" && err != nil {
			return nil, err
		}
	}
	client, err := newClient("", "")
	return &awsIAM{config, client}, err
}

func checkBoundARN(arn string, withDetails bool) error {
	prefix, wildcard := strings.CutSuffix(arn, "*")
	switch {
	case strings.Contains(prefix, "*"):
		return fmt.Errorf("%.300q may have a * only at its end", arn)
	case wildcard && !withDetails:
		return fmt.Errorf("the wildcard in %.300q needs EnableIAMEntityDetails", arn)
	case wildcard && strings.Count(prefix, ":") < 5:
		return fmt.Errorf("%.300q would let in other AWS accounts: give the whole account ID before the *", arn)
	case wildcard:
		return nil
	}
	principal, err := awslogin.ParsePrincipal(arn)
	if err == nil && !withDetails && principal.ARN() != arn {
		return fmt.Errorf("%.300q could never match: write %q, or set EnableIAMEntityDetails to match paths", arn, principal.ARN())
	}
	return err
}

type callerIdentity struct {
	ARN     string `xml:"GetCallerIdentityResult>Arn"`
	UserID  string `xml:"GetCallerIdentityResult>UserId"`
	Account string `xml:"GetCallerIdentityResult>Account"`
}

// An iamEntity is a role or a user, and so has one of the two IDs.
type iamEntity struct {
	ARN    string `xml:"Arn"`
	Path   string
	RoleID string                        `xml:"RoleId"`
	UserID string                        `xml:"UserId"`
	Tags   []struct{ Key, Value string } `xml:"Tags>member"`
}

// Authenticate implements authenticator.
func (a *awsIAM) Authenticate(ctx context.Context, token string) (*Identity, error) {
	request, err := awslogin.Decode(token)
	if err != nil {
		return nil, err
	}
	if err := a.checkServerID(request.Header); err != nil {
		return nil, err
	}
	var caller callerIdentity
	if err := a.relay(ctx, request, stsService, a.STSEndpoint, "GetCallerIdentity", &caller); err != nil {
		return nil, err
	}
	principal, err := awslogin.ParsePrincipal(caller.ARN)
	if err != nil {
		return nil, err
	}
	id, _, _ := strings.Cut(caller.UserID, ":") // a role's is followed by the session's name
	attributes := AWSAttributes{EntityName: principal.Name, EntityID: id, AccountID: caller.Account}
	arn := principal.ARN()
	if a.EnableIAMEntityDetails {
		entity, err := a.describe(ctx, request, principal, id)
		if err != nil {
			return nil, err
		}
		arn, attributes.EntityPath, attributes.EntityTags = entity.ARN, entity.Path, a.chosenTags(entity)
	}
	isBound := slices.ContainsFunc(a.BoundIAMPrincipalARNs, func(bound string) bool {
		prefix, wildcard := strings.CutSuffix(bound, "*")
		return arn == bound || wildcard && strings.HasPrefix(arn, prefix)
	})
	if !isBound {
		return nil, fmt.Errorf("%.300q is not in BoundIAMPrincipalARNs", arn)
	}
	return &Identity{AWSAttributes: attributes}, nil
}

func (a *awsIAM) describe(ctx context.Context, request awslogin.Request, principal awslogin.Principal, id string) (iamEntity, error) {
	carried, err := request.Entity()
	if err != nil {
		return iamEntity{}, err
	}
	var answer struct {
		Role iamEntity `xml:"GetRoleResult>Role"`
		User iamEntity `xml:"GetUserResult>User"`
	}
	if err := a.relay(ctx, carried, iamService, a.IAMEndpoint, principal.Action(), &answer); err != nil {
		return iamEntity{}, err
	}
	entity := answer.User
	if principal.Kind == "role" {
		entity = answer.Role
	}
	// The caller chose what to ask about, and may have the right to read other roles.
	if id == "" || cmp.Or(entity.RoleID, entity.UserID) != id {
		return iamEntity{}, fmt.Errorf("the login describes %.300q, and was signed by %q", entity.ARN, principal.ARN())
	}
	return entity, nil
}

// chosenTags has an empty value for a tag that the entity lacks, as in Consul.
func (a *awsIAM) chosenTags(entity iamEntity) map[string]string {
	tags := map[string]string{}
	for _, key := range a.IAMEntityTags {
		tags[key] = ""
	}
	for _, tag := range entity.Tags {
		if _, chosen := tags[tag.Key]; chosen {
			tags[tag.Key] = tag.Value
		}
	}
	return tags
}

// Probe implements authenticator. Without a caller's signature there is nothing to ask.
func (a *awsIAM) Probe(context.Context) error { return nil }
