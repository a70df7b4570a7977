import type { Cardinality, Tally } from "../api/types";
import { DataTable, type Column } from "../components/DataTable";
import { Bar, Figures } from "../components/Figures";
import { formatCount } from "../lib/format";

export function CardinalityView({ cardinality }: { cardinality: Cardinality }) {
  const { numSeries, numLabelPairs } = cardinality.headStats;
  const others = (tallies: Tally[]) => tallies.filter(({ name }) => !/^__name__($|=)/.test(name));
  return (
    <section class="card" aria-label="Cardinality">
      <header>
        <h2>What drives cardinality</h2>
      </header>
      <div class="padded">
        <Figures of={{ "Active series": formatCount(numSeries), "Label pairs": formatCount(numLabelPairs) }} />
      </div>
      <Ranking of="Metric at a limit" by="Refused series" tallies={cardinality.refusedSeriesCountByMetricName} />
      <Ranking of="Label" by="Values" tallies={others(cardinality.labelValueCountByLabelName)} />
      <Ranking of="Label pair" by="Series" tallies={others(cardinality.seriesCountByLabelValuePair)} />
    </section>
  );
}

function Ranking({ of, by, tallies }: { of: string; by: string; tallies: Tally[] }) {
  const [first] = tallies;
  if (!first) return null;
  const columns: Column<Tally>[] = [
    {
      title: of,
      class: "wide",
      cell: ({ name }) => (
        <code class="clip" title={name}>
          {name}
        </code>
      ),
    },
    { title: by, class: "number", cell: ({ value }) => <Bar share={value / first.value} text={formatCount(value)} /> },
  ];
  return <DataTable label={`${by} by ${of.toLowerCase()}`} columns={columns} rows={tallies} pageSize={8} />;
}
