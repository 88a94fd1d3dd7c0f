package cloud

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"
)

// maxDescribedTasks is the most tasks that one DescribeTasks call may name.
const maxDescribedTasks = 100

// ecsInput has the parameters of all three ECS calls.
type ecsInput struct {
	Cluster       string   `json:"cluster,omitempty"`
	Family        string   `json:"family,omitempty"`
	DesiredStatus string   `json:"desiredStatus,omitempty"`
	Tasks         []string `json:"tasks,omitempty"`
	Include       []string `json:"include,omitempty"`
	NextToken     string   `json:"nextToken,omitempty"`
}

type ecsTag struct{ Key, Value string }

type ecsTask struct {
	DesiredStatus string
	Tags          []ecsTag
	Attachments   []struct {
		Details []struct{ Name, Value string }
	}
}

// privateAddress is empty for a task that has no network interface of its own.
func (t ecsTask) privateAddress() string {
	for _, attachment := range t.Attachments {
		for _, detail := range attachment.Details {
			if detail.Name == "privateIPv4Address" {
				return detail.Value
			}
		}
	}
	return ""
}

// listTasks returns the private addresses of the running ECS tasks that have the tag.
func listTasks(ctx context.Context, client *awsClient, args map[string]string) (addrs []string, err error) {
	clusters := []string{args["ecs_cluster"]}
	if args["ecs_cluster"] == "" {
		if clusters, err = listARNs(ctx, client, "ListClusters", ecsInput{}); err != nil {
			return nil, err
		}
	}
	tag := ecsTag{args["tag_key"], args["tag_value"]}
	for _, cluster := range clusters {
		tasks, err := runningTasks(ctx, client, cluster, args["ecs_family"])
		if err != nil {
			return nil, err
		}
		for _, task := range tasks {
			addr := task.privateAddress()
			// A task may have been stopped since it was listed.
			if addr != "" && task.DesiredStatus == "RUNNING" && slices.Contains(task.Tags, tag) {
				addrs = append(addrs, addr)
			}
		}
	}
	return addrs, nil
}

func runningTasks(ctx context.Context, client *awsClient, cluster, family string) ([]ecsTask, error) {
	arns, err := listARNs(ctx, client, "ListTasks", ecsInput{Cluster: cluster, Family: family, DesiredStatus: "RUNNING"})
	if err != nil {
		return nil, err
	}
	var tasks []ecsTask
	for batch := range slices.Chunk(arns, maxDescribedTasks) {
		var described struct{ Tasks []ecsTask }
		input := ecsInput{Cluster: cluster, Tasks: batch, Include: []string{"TAGS"}}
		if err := callECS(ctx, client, "DescribeTasks", input, &described); err != nil {
			return nil, err
		}
		tasks = append(tasks, described.Tasks...)
	}
	return tasks, nil
}

// listARNs returns every page of ListClusters or ListTasks.
func listARNs(ctx context.Context, client *awsClient, action string, input ecsInput) ([]string, error) {
	return allPages(func(token string) ([]string, string, error) {
		var page struct {
			ClusterARNs, TaskARNs []string
			NextToken             string
		}
		input.NextToken = token
		err := callECS(ctx, client, action, input, &page)
		return slices.Concat(page.ClusterARNs, page.TaskARNs), page.NextToken, err
	})
}

func callECS(ctx context.Context, client *awsClient, action string, input ecsInput, output any) error {
	body, err := json.Marshal(input)
	if err != nil {
		return err
	}
	header := http.Header{
		"Content-Type": {"application/x-amz-json-1.1"},
		"X-Amz-Target": {"AmazonEC2ContainerServiceV20141113." + action},
	}
	body, err = client.call(ctx, awsRequest{header: header, body: body, parseError: parseECSError})
	if err == nil {
		err = json.Unmarshal(body, output)
	}
	if err != nil {
		return fmt.Errorf("ECS %s: %w", action, err)
	}
	return nil
}

func parseECSError(body []byte) (code, message string) {
	var refusal struct {
		Type    string `json:"__type"` // the code, perhaps after a namespace and "#"
		Message string
	}
	_ = json.Unmarshal(body, &refusal) // a proxy's error page has only its status to report
	return refusal.Type[strings.LastIndex(refusal.Type, "#")+1:], refusal.Message
}
