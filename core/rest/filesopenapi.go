package rest

import (
	"net/http"
	"strconv"

	"github.com/danielgtaylor/huma/v2"
)

func binarySchema() *huma.Schema { return &huma.Schema{Type: huma.TypeString, Format: "binary"} }

func binaryContent(mediaType string) map[string]*huma.MediaType {
	return map[string]*huma.MediaType{mediaType: {Schema: binarySchema()}}
}

// succeedsWith moves an operation's success to another status.
func succeedsWith(op *huma.Operation, status int) {
	success := op.Responses["200"]
	delete(op.Responses, "200")
	op.Responses[strconv.Itoa(status)] = success
}

func describeUpload(op *huma.Operation) {
	succeedsWith(op, http.StatusCreated)
	op.RequestBody = &huma.RequestBody{Required: true, Content: binaryContent("application/octet-stream")}
	op.RequestBody.Content["multipart/form-data"] = &huma.MediaType{Schema: &huma.Schema{
		Type: huma.TypeObject, Description: "The file is the first part that has a filename or is named " + formFileField + ".",
		Properties: map[string]*huma.Schema{
			formFileField:             binarySchema(),
			fileNameParameter.name:    {Type: huma.TypeString, Description: "The file's name. It counts only before the file."},
			fileChannelParameter.name: {Type: huma.TypeString, Description: "The channel that the file is for. One outside the home region must be named in the query."},
		},
	}}
}

// fileIDSchema describes an item of [protocol.FileIDs].
func fileIDSchema() *huma.Schema {
	id := &huma.Schema{Type: huma.TypeString}
	return &huma.Schema{OneOf: []*huma.Schema{id, {Type: huma.TypeObject, Properties: map[string]*huma.Schema{"id": id}, Required: []string{"id"}}}}
}

func describeDownload(op *huma.Operation) {
	op.Parameters = append(op.Parameters, &huma.Param{Name: "Range", In: "header", Description: "One range of bytes.", Schema: &huma.Schema{Type: huma.TypeString}})
	op.Responses["206"], op.Responses["304"] = &huma.Response{Description: "The range"}, &huma.Response{Description: "The ETag matches"}
	if op.Method == http.MethodGet {
		op.Responses["200"].Content, op.Responses["206"].Content = binaryContent("*/*"), binaryContent("*/*")
	}
}

func describeTus(success int) func(*huma.Operation) {
	return func(op *huma.Operation) {
		succeedsWith(op, success)
		op.Description = "Part of the tus protocol, 1.0.0. An upload's id is its file's."
		if op.Method != http.MethodOptions {
			version := &huma.Schema{Type: huma.TypeString, Enum: []any{"1.0.0"}}
			op.Parameters = append(op.Parameters, &huma.Param{Name: "Tus-Resumable", In: "header", Required: true, Schema: version})
		}
		if op.Method == http.MethodPatch || op.Method == http.MethodPost {
			op.RequestBody = &huma.RequestBody{Content: binaryContent("application/offset+octet-stream")}
		}
	}
}
