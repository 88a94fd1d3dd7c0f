package cloud

import (
	"context"
	"encoding/xml"
	"fmt"
	"net/http"
	"net/url"
)

// ec2Instance holds lists, so that an address which an instance lacks is an empty one.
type ec2Instance struct {
	PrivateV4 []string `xml:"privateIpAddress"`
	PublicV4  []string `xml:"ipAddress"`
	PublicV6  []string `xml:"networkInterfaceSet>item>ipv6AddressesSet>item>ipv6Address"`
}

func (i ec2Instance) addresses(addrType string) []string {
	switch addrType {
	case "public_v4":
		return i.PublicV4
	case "public_v6":
		return i.PublicV6
	}
	return i.PrivateV4
}

// listInstances returns the addresses of the running EC2 instances that have the tag.
func listInstances(ctx context.Context, client *awsClient, args map[string]string) ([]string, error) {
	form := url.Values{
		"Action": {"DescribeInstances"}, "Version": {"2016-11-15"}, "MaxResults": {"500"},
		"Filter.1.Name": {"tag:" + args["tag_key"]}, "Filter.1.Value.1": {args["tag_value"]},
		"Filter.2.Name": {"instance-state-name"}, "Filter.2.Value.1": {"running"},
	}
	return allPages(func(token string) (addrs []string, next string, err error) {
		if token != "" {
			form.Set("NextToken", token)
		}
		var page struct {
			XMLName   xml.Name      `xml:"DescribeInstancesResponse"`
			Instances []ec2Instance `xml:"reservationSet>item>instancesSet>item"`
			NextToken string        `xml:"nextToken"`
		}
		if err := callEC2(ctx, client, form, &page); err != nil {
			return nil, "", fmt.Errorf("EC2 DescribeInstances: %w", err)
		}
		for _, instance := range page.Instances {
			addrs = append(addrs, instance.addresses(args["addr_type"])...)
		}
		return addrs, page.NextToken, nil
	})
}

func callEC2(ctx context.Context, client *awsClient, form url.Values, output any) error {
	body, err := client.call(ctx, awsRequest{
		header:     http.Header{"Content-Type": {"application/x-www-form-urlencoded"}},
		body:       []byte(form.Encode()),
		parseError: parseEC2Error,
	})
	if err != nil {
		return err
	}
	return xml.Unmarshal(body, output)
}

func parseEC2Error(body []byte) (code, message string) {
	var refusal struct {
		Code    string `xml:"Errors>Error>Code"`
		Message string `xml:"Errors>Error>Message"`
	}
	_ = xml.Unmarshal(body, &refusal) // a proxy's error page has only its status to report
	return refusal.Code, refusal.Message
}
