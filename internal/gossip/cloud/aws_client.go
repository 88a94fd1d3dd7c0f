package cloud

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"io"
	"net/http"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/aws/retry"
	v4 "github.com/aws/aws-sdk-go-v2/aws/signer/v4"
	awshttp "github.com/aws/aws-sdk-go-v2/aws/transport/http"
	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/credentials"
)

const (
	// maxAWSResponseBytes leaves 64 KiB for each instance on a full page.
	maxAWSResponseBytes = 32 << 20

	// maxClockSkew is a little under the five minutes by which AWS lets a signature's time be wrong.
	maxClockSkew = 4 * time.Minute
)

// awsClient makes signed calls to one service in one region, one at a time.
type awsClient struct {
	service, region, endpoint string

	credentials aws.CredentialsProvider
	http        aws.HTTPClient
	retryer     aws.Retryer
	clockSkew   time.Duration // how far AWS's clock is ahead of this machine's
}

// awsRequest is a call in one of AWS's protocols.
type awsRequest struct {
	header     http.Header
	body       []byte
	parseError func(body []byte) (code, message string)
}

// awsError is a refusal. The SDK's retryer reads its two codes.
type awsError struct {
	status        int
	code, message string
}

func (e *awsError) HTTPStatusCode() int { return e.status }
func (e *awsError) ErrorCode() string   { return e.code }

func (e *awsError) Error() string {
	// Later lines may repeat the request, with its session token.
	message, _, _ := strings.Cut(e.message, "\n")
	return fmt.Sprintf("status %d, %s: %.500q", e.status, cmp.Or(e.code, "no error code"), message)
}

func newAWSClient(ctx context.Context, service, region string, args map[string]string) (*awsClient, error) {
	options := regionOptions(region)
	if key, secret := args["access_key_id"], args["secret_access_key"]; key != "" && secret != "" {
		static := credentials.NewStaticCredentialsProvider(key, secret, args["session_token"])
		options = append(options, config.WithCredentialsProvider(static))
	}
	settings, err := config.LoadDefaultConfig(ctx, options...)
	if err != nil {
		return nil, fmt.Errorf("load the AWS configuration: %w", err)
	}
	client := &awsClient{
		service: service, region: settings.Region, endpoint: args["endpoint"],
		credentials: settings.Credentials, http: settings.HTTPClient,
		retryer: retry.AddWithMaxAttempts(retry.NewStandard(), cmp.Or(settings.RetryMaxAttempts, retry.DefaultMaxAttempts)),
	}
	if client.http == nil { // the configuration only has one for a custom CA bundle
		client.http = awshttp.NewBuildableClient()
	}
	if client.endpoint == "" {
		client.endpoint, err = awsEndpoint(ctx, service, settings)
	}
	return client, err
}

// call returns the body of a successful response. It retries what the SDK would.
func (c *awsClient) call(ctx context.Context, request awsRequest) ([]byte, error) {
	for attempt := 1; ; attempt++ {
		skew := c.clockSkew
		body, err := c.send(ctx, request)
		if err == nil {
			return body, nil
		}
		signedWithWrongTime := (c.clockSkew - skew).Abs() > maxClockSkew
		retryable := signedWithWrongTime || c.retryer.IsErrorRetryable(err)
		if !retryable || attempt >= c.retryer.MaxAttempts() {
			return nil, err
		}
		delay, delayErr := c.retryer.RetryDelay(attempt, err)
		if delayErr != nil {
			return nil, err
		}
		select {
		case <-time.After(delay):
		case <-ctx.Done():
			return nil, err
		}
	}
}

func (c *awsClient) send(ctx context.Context, request awsRequest) ([]byte, error) {
	signed, err := c.sign(ctx, request)
	if err != nil {
		return nil, err
	}
	response, err := c.http.Do(signed)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	if date, err := http.ParseTime(response.Header.Get("Date")); err == nil {
		c.clockSkew = time.Until(date)
	}
	body, err := io.ReadAll(io.LimitReader(response.Body, maxAWSResponseBytes+1))
	switch {
	case err != nil:
		return nil, err
	case len(body) > maxAWSResponseBytes:
		return nil, fmt.Errorf("the response is larger than %d MiB", maxAWSResponseBytes>>20)
	case response.StatusCode != http.StatusOK:
		code, message := request.parseError(body)
		return nil, &awsError{response.StatusCode, code, message}
	}
	return body, nil
}

func (c *awsClient) sign(ctx context.Context, request awsRequest) (*http.Request, error) {
	keys, err := c.credentials.Retrieve(ctx)
	if err != nil {
		// The SDK has retried already, so the cause is hidden from the retryer.
		return nil, fmt.Errorf("find AWS credentials: %v", err) //nolint:errorlint
	}
	url := strings.TrimSuffix(c.endpoint, "/") + "/"
	signed, err := http.NewRequestWithContext(ctx, http.MethodPost, url, bytes.NewReader(request.body))
	if err != nil {
		return nil, err
	}
	signed.Header = request.header.Clone()
	hash := sha256.Sum256(request.body)
	now := time.Now().Add(c.clockSkew)
	return signed, v4.NewSigner().SignHTTP(ctx, keys, signed, hex.EncodeToString(hash[:]), c.service, c.region, now)
}
