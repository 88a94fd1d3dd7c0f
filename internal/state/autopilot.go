package state

import "muster/internal/model"

var autopilotSettings = newTable[*model.AutopilotSettings]("autopilot") // one record

// AutopilotTopic is the topic of the autopilot configuration.
func AutopilotTopic() Topic { return Topic{kind: "autopilot"} }

// Autopilot returns the configuration, or nil before the first leader has set it.
func (s *Snapshot) Autopilot() *model.AutopilotSettings { return autopilotSettings.get(s, "") }

// AutopilotChange replaces the configuration.
type AutopilotChange struct {
	Config model.AutopilotConfig
	CAS    *uint64 // the ModifyIndex that it must have
}

// SetAutopilot reports false if the check-and-set failed.
var SetAutopilot = command("autopilot.set", func(tx *Mutation, change AutopilotChange) (bool, error) {
	old := tx.Autopilot()
	var was model.Indexes
	if old != nil {
		was = old.Indexes
	}
	if change.CAS != nil && *change.CAS != was.ModifyIndex {
		return false, nil
	}
	if old == nil || old.AutopilotConfig != change.Config {
		autopilotSettings.put(tx, "", &model.AutopilotSettings{AutopilotConfig: change.Config, Indexes: tx.stamp(was)})
		tx.touch(AutopilotTopic())
	}
	return true, nil
})
