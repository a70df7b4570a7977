import { render } from "preact";
import { App } from "./app/App";
import { adoptAlertLink } from "./app/route";
import "./styles/index.css";

adoptAlertLink();
render(<App demo={document.documentElement.dataset.demo === "true"} />, document.body);
