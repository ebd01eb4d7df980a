// Draws the page. `mod.rs` joins the modules into one, so an import takes one line and names differ.

import { drawChart } from "./charts.js";
import { startControls } from "./controls.js";
import { drawDetails } from "./details.js";
import { byId } from "./dom.js";
import { startFlame } from "./flame.js";
import { page } from "./model.js";
import { drawHeat, drawRanks } from "./ranks.js";
import { drawRoofline } from "./roofline.js";
import { readAddress, watch } from "./state.js";
import { drawSummary } from "./summary.js";
import { startTable } from "./table.js";
import { startTimeline } from "./timeline.js";

readAddress();
addEventListener("popstate", readAddress);
drawSummary();
startTimeline();
startFlame();
startControls();
startTable();
watch(["row", "view"], drawDetails);
[byId("charts").hidden, byId("heat").hidden, byId("roofline").hidden] = [page.charts.length === 0, !page.heat && !page.ranks, !page.roofline];
page.charts.forEach(drawChart);
if (page.ranks) drawRanks(page.ranks);
if (page.heat) drawHeat(page.heat);
if (page.roofline) drawRoofline(page.roofline);
