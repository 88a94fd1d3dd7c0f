package awslogin

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	v4 "github.com/aws/aws-sdk-go-v2/aws/signer/v4"
	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/aws/aws-sdk-go-v2/service/sts"
)

// Options say how to sign a login. Credentials that are left out come from the AWS SDK's usual sources.
type Options struct {
	AccessKeyID, SecretAccessKey, SessionToken string

	Region        string // empty for the global endpoint
	STSEndpoint   string
	ServerID      string
	IncludeEntity bool
}

// globalRegion signs for the endpoints that have no region.
const globalRegion = "us-east-1"

// iamEndpoints gives the URL and the signing region of IAM in each partition.
var iamEndpoints = map[string][2]string{
	"aws":        {"https://iam.amazonaws.com/", globalRegion},
	"aws-cn":     {"https://iam.cn-north-1.amazonaws.com.cn/", "cn-north-1"},
	"aws-us-gov": {"https://iam.us-gov.amazonaws.com/", "us-gov-west-1"},
}

// Sign returns a bearer token. It calls AWS only for IncludeEntity, or to get credentials.
func Sign(ctx context.Context, opts Options) (string, error) {
	sources := []func(*config.LoadOptions) error{config.WithRegion(opts.Region), config.WithDefaultRegion(globalRegion)}
	if opts.AccessKeyID != "" {
		static := credentials.NewStaticCredentialsProvider(opts.AccessKeyID, opts.SecretAccessKey, opts.SessionToken)
		sources = append(sources, config.WithCredentialsProvider(static))
	}
	settings, err := config.LoadDefaultConfig(ctx, sources...)
	if err != nil {
		return "", err
	}
	keys, err := settings.Credentials.Retrieve(ctx)
	if err != nil {
		return "", fmt.Errorf("no AWS credentials: %w", err)
	}
	region := cmp.Or(opts.Region, globalRegion)
	endpoint := opts.STSEndpoint
	if endpoint == "" {
		parameters := sts.EndpointParameters{Region: &region, UseGlobalEndpoint: new(opts.Region == "")}
		resolved, err := sts.NewDefaultEndpointResolverV2().ResolveEndpoint(ctx, parameters)
		if err != nil {
			return "", err
		}
		endpoint = resolved.URI.String()
	}

	identify := newRequest(endpoint, url.Values{"Action": {"GetCallerIdentity"}, "Version": {"2011-06-15"}})
	if opts.ServerID != "" {
		identify.Header.Set(ServerIDHeader, opts.ServerID)
	}
	if opts.IncludeEntity {
		client := sts.NewFromConfig(settings, func(o *sts.Options) { o.Region, o.BaseEndpoint = region, &endpoint })
		entity, err := signEntity(ctx, client, keys)
		if err != nil {
			return "", err
		}
		identify.carry(entity)
	}
	if err := identify.sign(ctx, keys, "sts", region); err != nil {
		return "", err
	}
	return identify.Encode(), nil
}

// signEntity asks who the credentials belong to, and signs the request that describes that role or user.
func signEntity(ctx context.Context, client *sts.Client, keys aws.Credentials) (Request, error) {
	caller, err := client.GetCallerIdentity(ctx, nil)
	if err != nil {
		return Request{}, err
	}
	principal, err := ParsePrincipal(aws.ToString(caller.Arn))
	if err != nil {
		return Request{}, err
	}
	iam, known := iamEndpoints[principal.Partition]
	if !known {
		return Request{}, fmt.Errorf("IAM's address in the partition %q is not known", principal.Partition)
	}
	nameField := strings.TrimPrefix(principal.Action(), "Get") + "Name"
	describe := newRequest(iam[0], url.Values{"Action": {principal.Action()}, nameField: {principal.Name}, "Version": {"2010-05-08"}})
	return describe, describe.sign(ctx, keys, "iam", iam[1])
}

func newRequest(endpoint string, form url.Values) Request {
	return Request{
		Method: http.MethodPost, URL: strings.TrimSuffix(endpoint, "/") + "/", Body: form.Encode(),
		Header: http.Header{"Content-Type": {"application/x-www-form-urlencoded; charset=utf-8"}},
	}
}

// sign adds the signature to r.Header.
func (r Request) sign(ctx context.Context, keys aws.Credentials, service, region string) error {
	request, err := http.NewRequestWithContext(ctx, r.Method, r.URL, strings.NewReader(r.Body))
	if err != nil {
		return err
	}
	request.Header = r.Header
	return v4.NewSigner().SignHTTP(ctx, keys, request, fmt.Sprintf("%x", sha256.Sum256([]byte(r.Body))), service, region, time.Now())
}
