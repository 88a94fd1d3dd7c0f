package cli

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"time"

	"github.com/hashicorp/consul/api"

	"muster/internal/lib/disk"
	"muster/internal/model"
	"muster/internal/security/authmethod/awslogin"
)

var _ = register(
	command{
		name:     "login",
		synopsis: "Get a token from an auth method",
		help:     "The token's secret goes to -token-sink-file. With -type=oidc you log in through a browser.",
		reach:    toServers,
		setup:    login,
	},
	command{name: "logout", synopsis: "Delete the token that a login made", reach: toServers, setup: noFlags(logout)},
)

// awsTimeout covers finding credentials, and asking whose they are.
const awsTimeout = time.Minute

// bearerFlags say where a bearer token comes from.
type bearerFlags struct {
	file    string
	signAWS bool
	aws     awslogin.Options
}

func declareBearer(flags *flag.FlagSet) *bearerFlags {
	f := &bearerFlags{}
	flags.StringVar(&f.file, "bearer-token-file", "", "A `file` that holds the bearer token, or - for standard input")
	flags.BoolVar(&f.signAWS, "aws-auto-bearer-token", false, "Make the bearer token from AWS credentials, for the type aws-iam")
	flags.BoolVar(&f.aws.IncludeEntity, "aws-include-entity", false, "Let the servers read the IAM role or user, for EnableIAMEntityDetails")
	flags.StringVar(&f.aws.STSEndpoint, "aws-sts-endpoint", "", "The `URL` of STS")
	flags.StringVar(&f.aws.Region, "aws-region", "", "The `region` of STS; its global endpoint if unset")
	flags.StringVar(&f.aws.ServerID, "aws-server-id-header-value", "", "The `value` that the method has as ServerIDHeaderValue")
	flags.StringVar(&f.aws.AccessKeyID, "aws-access-key-id", "", "An access key's `ID`; AWS's usual sources are tried if unset")
	flags.StringVar(&f.aws.SecretAccessKey, "aws-secret-access-key", "", "That key's `secret`")
	flags.StringVar(&f.aws.SessionToken, "aws-session-token", "", "That key's session `token`")
	return f
}

func (f *bearerFlags) read(c *call) (string, error) {
	switch {
	case f.signAWS == (f.file != ""):
		return "", usageErrorf("Give either -bearer-token-file or -aws-auto-bearer-token")
	case !f.signAWS && f.aws != awslogin.Options{}:
		return "", usageErrorf("The -aws flags need -aws-auto-bearer-token")
	case (f.aws.AccessKeyID == "") != (f.aws.SecretAccessKey == "") || f.aws.SessionToken != "" && f.aws.AccessKeyID == "":
		return "", usageErrorf("Give -aws-access-key-id and -aws-secret-access-key together")
	case f.file == "-":
		return c.secret("-")
	case f.file != "":
		return c.secret("@" + f.file)
	}
	ctx, cancel := context.WithTimeout(context.Background(), awsTimeout)
	defer cancel()
	token, err := awslogin.Sign(ctx, f.aws)
	if err != nil {
		return "", fmt.Errorf("Error signing the AWS login: %w", err)
	}
	return token, nil
}

func login(flags *flag.FlagSet) action {
	method := flags.String("method", "", "The auth method's `name`")
	methodType := flags.String("type", "", "The auth method's `type`, which is needed only if it is oidc")
	sink := flags.String("token-sink-file", "", "The `file` to write the token's secret to")
	meta := mapFlag(flags, "meta", "Something to record in the token's description")
	bearer, browser := declareBearer(flags), declareBrowser(flags)
	return func(c *call) (err error) {
		switch {
		case *method == "":
			return usageErrorf("Missing required '-method' flag")
		case *sink == "":
			return usageErrorf("Missing required '-token-sink-file' flag")
		case *methodType == model.AuthOIDC && *bearer != bearerFlags{}:
			return usageErrorf("A login of the type oidc takes no bearer token")
		}
		var token *api.ACLToken
		if *methodType == model.AuthOIDC {
			token, err = browser.login(c, *method, meta)
		} else {
			token, err = bearer.login(c, *method, meta)
		}
		if err != nil {
			return err
		}
		if err := writeSink(*sink, token.SecretID); err != nil {
			// Nobody else has the secret, so the token would stay for ever.
			_, errLogout := c.client.ACL().Logout(&api.WriteOptions{Token: token.SecretID})
			return errors.Join(fmt.Errorf("Error writing the token to its sink: %w", err), errLogout)
		}
		return nil
	}
}

func (f *bearerFlags) login(c *call, method string, meta map[string]string) (*api.ACLToken, error) {
	bearer, err := f.read(c)
	if err != nil {
		return nil, err
	}
	token, _, err := c.client.ACL().Login(&api.ACLLoginParams{AuthMethod: method, BearerToken: bearer, Meta: meta}, nil)
	if err != nil {
		return nil, fmt.Errorf("Error logging in: %w", err)
	}
	return token, nil
}

// writeSink replaces a file in one step, so that a reader never sees half a secret. A
// device or a pipe, such as /dev/stdout, must not be replaced.
func writeSink(path, secret string) error {
	if info, err := os.Stat(path); err == nil && info.Mode().IsRegular() { // it would keep its mode, also behind a link
		if err := os.Chmod(path, 0o600); err != nil {
			return err
		}
	}
	if info, err := os.Lstat(path); err == nil && !info.Mode().IsRegular() {
		return os.WriteFile(path, []byte(secret), 0o600)
	}
	return disk.WriteFile(path, []byte(secret))
}

func logout(c *call) error {
	if _, err := c.client.ACL().Logout(nil); err != nil {
		return fmt.Errorf("Error destroying token: %w", err)
	}
	return nil
}
