// Command grafana is the backend of Salar's Grafana data source. Grafana starts it.
package main

import (
	"log"

	sdk "github.com/grafana/grafana-plugin-sdk-go/backend/datasource"

	"github.com/salar/salar/plugins/grafana/datasource"
)

// pluginID is the id in src/plugin.json.
const pluginID = "salar-metrics-datasource"

func main() {
	if err := sdk.Manage(pluginID, datasource.New, sdk.ManageOpts{}); err != nil {
		log.Fatal(err)
	}
}
