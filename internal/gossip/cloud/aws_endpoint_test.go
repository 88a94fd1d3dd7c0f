package cloud

import (
	"cmp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// These clients make no call.
func TestAWSEndpoints(t *testing.T) {
	const (
		fips, dualStack = "AWS_USE_FIPS_ENDPOINT=true ", "AWS_USE_DUALSTACK_ENDPOINT=true "
		forAll          = "[default]\nendpoint_url = http://127.0.0.1:1\n"
		forECS          = forAll + "services = local\n[services local]\necs =\n  endpoint_url = http://127.0.0.1:2\n"
	)
	for _, c := range []struct{ service, region, environment, file, want string }{
		{want: "https://ec2.eu-west-1.amazonaws.com"},
		{service: "ecs", region: "us-east-1", want: "https://ecs.us-east-1.amazonaws.com"},
		{region: "cn-north-1", want: "https://ec2.cn-north-1.amazonaws.com.cn"},
		{region: "us-iso-east-1", want: "https://ec2.us-iso-east-1.c2s.ic.gov"},
		{region: "fips-us-east-1", want: "https://ec2-fips.us-east-1.amazonaws.com"},
		{region: "us-east-1", environment: fips + dualStack, want: "https://ec2-fips.us-east-1.api.aws"},
		{region: "us-gov-west-1", environment: fips, want: "https://ec2.us-gov-west-1.amazonaws.com"},
		{service: "ecs", region: "us-gov-west-1", environment: fips, want: "https://ecs-fips.us-gov-west-1.amazonaws.com"},
		{environment: dualStack, want: "https://ec2.eu-west-1.api.aws"},
		{file: "[default]\nuse_dualstack_endpoint = true", want: "https://ec2.eu-west-1.api.aws"},
		{file: forECS, want: "http://127.0.0.1:1"},
		{service: "ecs", file: forECS, want: "http://127.0.0.1:2"},
		{service: "ecs", file: forECS, environment: "AWS_ENDPOINT_URL=http://127.0.0.1:3", want: "http://127.0.0.1:3"},
		{environment: "AWS_ENDPOINT_URL=http://127.0.0.1:3 AWS_ENDPOINT_URL_EC2=http://127.0.0.1:4", want: "http://127.0.0.1:4"},
		{file: forAll, environment: "AWS_IGNORE_CONFIGURED_ENDPOINT_URLS=true", want: "https://ec2.eu-west-1.amazonaws.com"},
	} {
		t.Run(c.want, func(t *testing.T) {
			isolateAWS(t)
			setEnvironmentKeys(t)
			t.Setenv("AWS_ENDPOINT_URL", "")
			setFile(t, "AWS_CONFIG_FILE", c.file)
			for variable := range strings.FieldsSeq(c.environment) {
				name, value, _ := strings.Cut(variable, "=")
				t.Setenv(name, value)
			}
			client, err := newAWSClient(t.Context(), cmp.Or(c.service, "ec2"), cmp.Or(c.region, "eu-west-1"), nil)
			require.NoError(t, err)
			require.Equal(t, c.want, client.endpoint)
			require.NotContains(t, client.region, "fips")
		})
	}
}
