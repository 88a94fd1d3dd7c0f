package cloud

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"slices"

	"github.com/aws/aws-sdk-go-v2/aws/arn"
	"github.com/aws/aws-sdk-go-v2/feature/ec2/imds"
)

// discoverAWS lists the EC2 instances or ECS tasks that have a tag. The SDK finds
// credentials and signs requests. The four calls are made here, because the SDK's
// EC2 and ECS packages would take a third of the time to build Muster.
func discoverAWS(ctx context.Context, args map[string]string) ([]string, error) {
	service, list := "ec2", listInstances
	if args["service"] == "ecs" {
		service, list = "ecs", listTasks
	}
	region := args["region"]
	if region == "" {
		var err error
		if region, err = localRegion(ctx); err != nil {
			return nil, fmt.Errorf("no region is set, and the metadata service gave none: %w", err)
		}
	}
	client, err := newAWSClient(ctx, service, region, args)
	if err != nil {
		return nil, err
	}
	return list(ctx, client, args)
}

// awsWarnings describes the settings for which discoverAWS, like Consul, uses a default instead.
func awsWarnings(args map[string]string) (warnings []string) {
	if !slices.Contains([]string{"", "ec2", "ecs"}, args["service"]) {
		warnings = append(warnings, "service is neither ec2 nor ecs, so ec2 is used")
	}
	addrTypes := []string{"", "private_v4", "public_v4", "public_v6"}
	if args["service"] == "ecs" {
		addrTypes = []string{"", "private_v4"}
	} else if args["ecs_cluster"] != "" || args["ecs_family"] != "" {
		warnings = append(warnings, "ecs_cluster and ecs_family have no effect without service=ecs")
	}
	if !slices.Contains(addrTypes, args["addr_type"]) {
		warnings = append(warnings, "the service has no such addr_type, so private_v4 is used")
	}
	if (args["access_key_id"] == "") != (args["secret_access_key"] == "") {
		warnings = append(warnings, "access_key_id and secret_access_key have no effect unless both are set")
	}
	return warnings
}

// localRegion returns the region of the ECS task or EC2 instance that this process runs in.
func localRegion(ctx context.Context) (string, error) {
	if metadata := os.Getenv("ECS_CONTAINER_METADATA_URI_V4"); metadata != "" {
		return taskRegion(ctx, metadata)
	}
	answer, err := imds.New(imds.Options{}).GetRegion(ctx, nil)
	if err != nil {
		return "", err
	}
	return answer.Region, nil
}

func taskRegion(ctx context.Context, metadata string) (string, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, metadata+"/task", nil)
	if err != nil {
		return "", err
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return "", fmt.Errorf("task metadata: %s", response.Status)
	}
	var task struct{ TaskARN string }
	if err := json.NewDecoder(http.MaxBytesReader(nil, response.Body, maxAWSResponseBytes)).Decode(&task); err != nil {
		return "", fmt.Errorf("task metadata: %w", err)
	}
	name, err := arn.Parse(task.TaskARN)
	return name.Region, err
}

// maxAWSPages stops a listing whose endpoint never runs out of pages.
const maxAWSPages = 1000

// allPages calls fetch with each page's token in turn. A page may be empty and still have a successor.
func allPages(fetch func(token string) (items []string, next string, err error)) ([]string, error) {
	var all []string
	token := ""
	for range maxAWSPages {
		items, next, err := fetch(token)
		if err != nil {
			return nil, err
		}
		all = append(all, items...)
		if next == "" || next == token {
			return all, nil
		}
		token = next
	}
	return nil, fmt.Errorf("the listing has more than %d pages", maxAWSPages)
}
