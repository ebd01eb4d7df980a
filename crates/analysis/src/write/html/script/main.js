// Draws the page. `mod.rs` joins the modules into one, so an import takes one line and names differ.

import { drawCharts } from "./charts.js";
import { startControls } from "./controls.js";
import { drawDetails } from "./details.js";
import { startFlame } from "./flame.js";
import { readAddress, watch } from "./state.js";
import { drawSummary } from "./summary.js";
import { startTable } from "./table.js";

readAddress();
addEventListener("hashchange", readAddress);
drawSummary();
startFlame();
startControls();
startTable();
watch(["row"], drawDetails);
drawCharts();
