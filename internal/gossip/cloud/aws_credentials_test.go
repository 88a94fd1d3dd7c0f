package cloud

import (
	"crypto/sha1"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"runtime"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const (
	credentialsFile = "[default]\naws_access_key_id = FILE\naws_secret_access_key = secret-of-FILE\n" +
		"[other]\naws_access_key_id = OTHER\naws_secret_access_key = secret-of-OTHER\n"
	roleJSON = `{"Code": "Success", "AccessKeyId": "ROLE", "SecretAccessKey": "secret-of-ROLE", "Token": "session", "Expiration": "2999-01-01T00:00:00Z"}`
)

func setEnvironmentKeys(t *testing.T) {
	t.Setenv("AWS_ACCESS_KEY_ID", "ENV")
	t.Setenv("AWS_SECRET_ACCESS_KEY", "secret-of-ENV")
}

// serveInstanceMetadata stands in for version 2 of EC2's metadata service.
func serveInstanceMetadata(t *testing.T) {
	t.Setenv("AWS_EC2_METADATA_SERVICE_ENDPOINT", serve(t, func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodPut && r.URL.Path == "/latest/api/token" {
			w.Header().Set("X-Aws-Ec2-Metadata-Token-Ttl-Seconds", "300")
			fmt.Fprint(w, "metadata-token")
			return
		}
		assert.Equal(t, "metadata-token", r.Header.Get("X-Aws-Ec2-Metadata-Token"))
		fmt.Fprint(w, map[string]string{
			"/latest/meta-data/iam/security-credentials/":       "muster",
			"/latest/meta-data/iam/security-credentials/muster": roleJSON,
			"/latest/dynamic/instance-identity/document":        `{"region": "ap-south-1"}`,
		}[r.URL.Path])
	}))
}

func serveSTS(t *testing.T, action, parameter, value string) {
	t.Setenv("AWS_ENDPOINT_URL_STS", serve(t, func(w http.ResponseWriter, r *http.Request) {
		assert.Equal(t, action, r.FormValue("Action"))
		assert.Equal(t, value, r.FormValue(parameter))
		fmt.Fprintf(w, `<%[1]sResponse><%[1]sResult><Credentials><AccessKeyId>ROLE</AccessKeyId>
			<SecretAccessKey>secret-of-ROLE</SecretAccessKey><SessionToken>session</SessionToken>
			<Expiration>2999-01-01T00:00:00Z</Expiration></Credentials></%[1]sResult></%[1]sResponse>`, action)
	}))
}

func TestAWSCredentialSources(t *testing.T) {
	const role = "arn:aws:iam::123456789012:role/muster"
	for name, c := range map[string]struct {
		settings, key, token string
		setup                func(*testing.T)
	}{
		"the string before the environment": {settings: staticKeys, key: "STATIC", setup: setEnvironmentKeys},
		"a session token in the string":     {settings: staticKeys + " session_token=session", key: "STATIC", token: "session", setup: setEnvironmentKeys},
		"the environment before the file": {key: "ENV", setup: func(t *testing.T) {
			setEnvironmentKeys(t)
			setFile(t, "AWS_SHARED_CREDENTIALS_FILE", credentialsFile)
		}},
		"the file": {key: "FILE", setup: func(t *testing.T) { setFile(t, "AWS_SHARED_CREDENTIALS_FILE", credentialsFile) }},
		"a profile": {key: "OTHER", setup: func(t *testing.T) {
			setFile(t, "AWS_SHARED_CREDENTIALS_FILE", credentialsFile)
			t.Setenv("AWS_PROFILE", "other")
		}},
		"a process": {key: "PROCESS", setup: func(t *testing.T) {
			if runtime.GOOS == "windows" {
				t.Skip("needs cat")
			}
			setFile(t, "OUTPUT", `{"Version": 1, "AccessKeyId": "PROCESS", "SecretAccessKey": "secret-of-PROCESS"}`)
			setFile(t, "AWS_CONFIG_FILE", "[default]\ncredential_process = cat "+os.Getenv("OUTPUT"))
		}},
		"an assumed role": {key: "ROLE", token: "session", setup: func(t *testing.T) {
			setFile(t, "AWS_SHARED_CREDENTIALS_FILE", credentialsFile)
			setFile(t, "AWS_CONFIG_FILE", "[profile joiner]\nsource_profile = other\nrole_arn = "+role)
			t.Setenv("AWS_PROFILE", "joiner")
			serveSTS(t, "AssumeRole", "RoleArn", role)
		}},
		"a web identity": {key: "ROLE", token: "session", setup: func(t *testing.T) {
			setFile(t, "AWS_WEB_IDENTITY_TOKEN_FILE", "jwt")
			t.Setenv("AWS_ROLE_ARN", role)
			serveSTS(t, "AssumeRoleWithWebIdentity", "WebIdentityToken", "jwt")
		}},
		"single sign-on": {key: "ROLE", token: "session", setup: setUpSingleSignOn},
		"a container's role": {key: "ROLE", token: "session", setup: func(t *testing.T) {
			setFile(t, "AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE", "pod-token")
			t.Setenv("AWS_CONTAINER_CREDENTIALS_FULL_URI", serve(t, func(w http.ResponseWriter, r *http.Request) {
				assert.Equal(t, "pod-token", r.Header.Get("Authorization"))
				fmt.Fprint(w, roleJSON)
			}))
		}},
		"an instance's role": {key: "ROLE", token: "session", setup: serveInstanceMetadata},
	} {
		t.Run(name, func(t *testing.T) {
			isolateAWS(t)
			c.setup(t)
			requireOneInstance(t, "region=eu-west-1 endpoint="+serveSigned(t, "ec2", "eu-west-1", c.key, c.token, oneInstance)+" "+c.settings)
		})
	}
}

func setUpSingleSignOn(t *testing.T) {
	portal := serve(t, func(w http.ResponseWriter, r *http.Request) {
		assert.Equal(t, "bearer", r.Header.Get("X-Amz-Sso_bearer_token"))
		fmt.Fprint(w, `{"roleCredentials": {"accessKeyId": "ROLE", "secretAccessKey": "secret-of-ROLE", "sessionToken": "session", "expiration": 32472144000000}}`)
	})
	t.Setenv("AWS_ENDPOINT_URL_SSO", portal)
	setFile(t, "AWS_CONFIG_FILE", "[default]\nsso_region = eu-west-1\nsso_account_id = 123456789012\nsso_role_name = muster\nsso_start_url = "+portal)
	cache := filepath.Join(os.Getenv("HOME"), ".aws", "sso", "cache")
	require.NoError(t, os.MkdirAll(cache, 0o700))
	token := `{"accessToken": "bearer", "expiresAt": "2999-01-01T00:00:00Z"}`
	require.NoError(t, os.WriteFile(filepath.Join(cache, fmt.Sprintf("%x.json", sha1.Sum([]byte(portal)))), []byte(token), 0o600))
}

func TestAWSRegionComesFromMetadata(t *testing.T) {
	isolateAWS(t)
	serveInstanceMetadata(t)
	requireOneInstance(t, "endpoint="+serveSigned(t, "ec2", "ap-south-1", "ROLE", "session", oneInstance))

	t.Setenv("ECS_CONTAINER_METADATA_URI_V4", serve(t, func(w http.ResponseWriter, r *http.Request) {
		assert.Equal(t, "/v4/id/task", r.URL.Path)
		fmt.Fprint(w, `{"TaskARN": "arn:aws:ecs:us-west-2:123456789012:task/default/1"}`)
	})+"/v4/id")
	requireOneInstance(t, "endpoint="+serveSigned(t, "ec2", "us-west-2", "ROLE", "session", oneInstance))
}

func TestAWSSaysWhatIsMissing(t *testing.T) {
	isolateAWS(t)
	t.Setenv("AWS_EC2_METADATA_SERVICE_ENDPOINT", serve(t, http.NotFound))
	_, err := Discover(t.Context(), "provider=aws")
	require.ErrorContains(t, err, "no region is set")
	_, err = Discover(t.Context(), "provider=aws region=eu-west-1")
	require.ErrorContains(t, err, "find AWS credentials")
}
