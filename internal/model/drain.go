package model

import "time"

// CheckDrain is the Type of a maintenance check that the servers hold, not the node's agent.
const CheckDrain = "drain"

// A Drain keeps a node, or one of its services, in maintenance whatever its agent does.
type Drain struct {
	Node        string // its latest name
	NodeID      string `json:",omitempty"`
	ServiceID   string `json:",omitempty"`
	ServiceName string `json:",omitempty"`
	Reason      string
	Since       time.Time
	Until       time.Time `json:",omitzero"` // zero until it is lifted
	Author      Author    `json:",omitzero"`
}

// MaxDrainReason is the limit on a reason, in bytes.
const MaxDrainReason = 1024

// MaintenanceCheck returns the critical check that stands for the maintenance of a
// service, or with no ID of the node.
func MaintenanceCheck(serviceID, reason string) Check {
	check := Check{ID: NodeMaintenanceID, Name: "Node Maintenance Mode", Status: Critical, Notes: reason, ServiceID: serviceID}
	subject := "node"
	if serviceID != "" {
		check.ID, check.Name, subject = ServiceMaintenancePrefix+serviceID, "Service Maintenance Mode", "service"
	}
	if reason == "" {
		check.Notes = "Maintenance mode is enabled for this " + subject + ", but no reason was provided. This is a default message."
	}
	return check
}
