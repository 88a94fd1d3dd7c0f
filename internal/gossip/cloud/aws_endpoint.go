package cloud

import (
	"context"
	"os"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/service/sts"
)

// regionOptions selects a region. A name such as fips-us-east-1 also selects FIPS endpoints.
func regionOptions(region string) []func(*config.LoadOptions) error {
	plain := strings.NewReplacer("-fips-", "-", "fips-", "", "-fips", "").Replace(region)
	options := []func(*config.LoadOptions) error{config.WithRegion(plain)}
	if plain != region {
		options = append(options, config.WithUseFIPSEndpoint(aws.FIPSEndpointStateEnabled))
	}
	return options
}

// awsEndpoint returns the URL of a service: the one in AWS's environment variables
// or configuration file, or else the region's public one.
func awsEndpoint(ctx context.Context, service string, settings aws.Config) (string, error) {
	if url := configuredEndpoint(ctx, service, settings); url != "" {
		return url, nil
	}
	// Every service in a region has the same domain, and the SDK's STS client, which
	// credentials need anyway, knows the domain of each region.
	options := sts.NewFromConfig(settings).Options().EndpointOptions
	reference, err := sts.NewDefaultEndpointResolverV2().ResolveEndpoint(ctx, sts.EndpointParameters{
		Region:       &settings.Region,
		UseDualStack: new(options.UseDualStackEndpoint == aws.DualStackEndpointStateEnabled),
	})
	if err != nil {
		return "", err
	}
	_, domain, _ := strings.Cut(reference.URI.Host, ".")
	// GovCloud's ordinary EC2 endpoints meet FIPS, and have no second name.
	alwaysFIPS := service == "ec2" && strings.HasPrefix(domain, "us-gov-") && strings.HasSuffix(domain, ".amazonaws.com")
	if options.UseFIPSEndpoint == aws.FIPSEndpointStateEnabled && !alwaysFIPS {
		service += "-fips"
	}
	return "https://" + service + "." + domain, nil
}

// endpointSource is the environment or the configuration file.
type endpointSource interface {
	GetIgnoreConfiguredEndpoints(context.Context) (ignore, found bool, err error)
	GetServiceBaseEndpoint(ctx context.Context, service string) (url string, found bool, err error)
}

// configuredEndpoint follows AWS's precedence: the environment comes before the file,
// and within each a service's own endpoint comes before the one for all services.
func configuredEndpoint(ctx context.Context, service string, settings aws.Config) string {
	var sources []endpointSource
	for _, candidate := range settings.ConfigSources {
		if source, ok := candidate.(endpointSource); ok {
			sources = append(sources, source)
		}
	}
	// These lookups read parsed settings, and cannot fail.
	for _, source := range sources {
		ignore, found, _ := source.GetIgnoreConfiguredEndpoints(ctx)
		if ignore {
			return ""
		}
		if found {
			break
		}
	}
	for _, source := range sources {
		if url, found, _ := source.GetServiceBaseEndpoint(ctx, service); found {
			return url
		}
		if url := os.Getenv("AWS_ENDPOINT_URL"); url != "" {
			return url
		}
	}
	return aws.ToString(settings.BaseEndpoint)
}
