package datasource

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"

	"github.com/grafana/grafana-plugin-sdk-go/backend"
	"github.com/grafana/grafana-plugin-sdk-go/backend/httpclient"
	"github.com/grafana/grafana-plugin-sdk-go/data"
)

// client calls Salar's query API as one token and tenant.
type client struct {
	http   *http.Client
	api    string
	header http.Header
}

// statusError is a failure that is not simply a bad query or setting.
type statusError struct {
	error
	status backend.Status
}

func newClient(ctx context.Context, settings backend.DataSourceInstanceSettings, tenant string) (*client, error) {
	base, err := url.Parse(settings.URL)
	if err != nil || base.Host == "" || base.Scheme != "http" && base.Scheme != "https" {
		return nil, errors.New("the URL must be Salar's HTTP address, such as http://localhost:9470")
	}
	httpOptions, err := settings.HTTPClientOptions(ctx)
	if err != nil {
		return nil, err
	}
	c := &client{api: base.JoinPath("api/v1").String() + "/", header: http.Header{}}
	if c.http, err = httpclient.New(httpOptions); err != nil {
		return nil, err
	}
	// A followed redirect can turn a POST into a GET without its query.
	c.http.CheckRedirect = func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	if token := settings.DecryptedSecureJSONData["token"]; token != "" {
		c.header.Set("Authorization", "Bearer "+token)
	}
	if tenant != "" {
		c.header.Set("X-Scope-OrgID", tenant)
	}
	return c, nil
}

// get decodes an endpoint's data into a value, and returns the server's remarks.
func (c *client) get(ctx context.Context, path string, params url.Values, into any) ([]data.Notice, error) {
	return c.call(ctx, http.MethodGet, path+"?"+params.Encode(), "", into)
}

// post is get for parameters that may be too long for a URL.
func (c *client) post(ctx context.Context, path string, params url.Values, into any) ([]data.Notice, error) {
	return c.call(ctx, http.MethodPost, path, params.Encode(), into)
}

func (c *client) call(ctx context.Context, method, path, form string, into any) ([]data.Notice, error) {
	request, err := http.NewRequestWithContext(ctx, method, c.api+path, strings.NewReader(form))
	if err != nil {
		return nil, err
	}
	request.Header = c.header.Clone()
	request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	response, err := c.http.Do(request)
	if err != nil {
		return nil, noAnswer(err)
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if err != nil {
		return nil, noAnswer(err)
	}
	return decodeReply(response, body, into)
}

func noAnswer(err error) error {
	return &statusError{fmt.Errorf("no answer from Salar: %w", err), backend.StatusBadGateway}
}

func decodeReply(response *http.Response, body []byte, into any) ([]data.Notice, error) {
	reply := struct {
		Status, Error   string
		Data            any
		Warnings, Infos []string
	}{Data: into}
	err := json.Unmarshal(body, &reply)
	switch {
	case reply.Status == "error":
		return nil, &statusError{errors.New(reply.Error), backend.Status(response.StatusCode)}
	case response.StatusCode >= http.StatusBadRequest:
		return nil, &statusError{fmt.Errorf("%s: %.300s", response.Status, body), backend.Status(response.StatusCode)}
	case err != nil || reply.Status != "success":
		err = errors.Join(fmt.Errorf("the reply (%s) is not from Salar's API; check the URL", response.Status), err)
		return nil, &statusError{err, backend.StatusBadGateway}
	}
	return append(notices(data.NoticeSeverityWarning, reply.Warnings), notices(data.NoticeSeverityInfo, reply.Infos)...), nil
}

func notices(severity data.NoticeSeverity, texts []string) []data.Notice {
	list := make([]data.Notice, len(texts))
	for i, text := range texts {
		list[i] = data.Notice{Severity: severity, Text: text}
	}
	return list
}
