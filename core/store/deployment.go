package store

import "fmt"

// DeploymentName is where a store keeps its [Deployment], whose version stands for all its records.
func DeploymentName() RecordName { return RecordName{Group: "deployment"} }

// DecodeDeployment refuses a store that a later version wrote.
func DecodeDeployment(stored []byte) (*Deployment, error) {
	deployment := new(Deployment)
	if err := deployment.UnmarshalVT(stored); err != nil {
		return nil, err
	}
	if deployment.Version > FormatVersion {
		return nil, fmt.Errorf("%w (format %d; this one reads %d)", ErrNewerFormat, deployment.Version, FormatVersion)
	}
	return deployment, nil
}
