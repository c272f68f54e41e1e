#pragma once

#include <string_view>

namespace gputally {

inline constexpr std::string_view kOverviewStyle = R"css(
:root { color-scheme: light dark;
  --page: #f3f4f7; --card: #fff; --text: #1a2029; --dim: #5c6675; --rule: #dfe3e9;
  --track: #edf0f4; --accent: #2264c4; --area: #2970d640;
  --good: #11703c; --good-tint: #e2f5e9; --warn: #8a5300; --warn-tint: #fdf1d7;
  --bad: #b92318; --bad-tint: #fde9e7; --used-tint: #e6eefb }
@media (prefers-color-scheme: dark) { :root {
  --page: #0f1319; --card: #191f28; --text: #e5e9ef; --dim: #98a3b3; --rule: #2e3744;
  --track: #232b36; --accent: #6aa8ff; --area: #5a9cf845;
  --good: #62d494; --good-tint: #163324; --warn: #f2bd5a; --warn-tint: #382c12;
  --bad: #ff8d84; --bad-tint: #41201e; --used-tint: #1b2b44 } }
* { box-sizing: border-box; margin: 0; padding: 0; min-width: 0 }
body { max-width: 1500px; margin: auto; padding: 16px clamp(10px, 2vw, 24px);
  background: var(--page); color: var(--text); font: 14px/1.4 system-ui, sans-serif;
  font-variant-numeric: tabular-nums; overflow-wrap: break-word }
a { color: var(--accent) }
h1 { font-size: 22px }
h2 { font-size: 15px }
h3 { margin-top: 8px; font-size: 13px }
code { font: 12px ui-monospace, monospace }
small { display: block; font-size: 12px }
small, footer, dt, header p, .dim, .model, .axis, .tile h2 { color: var(--dim) }
header, header p, .vitals { display: flex; flex-wrap: wrap; align-items: baseline;
  justify-content: space-between; gap: 0 14px }
main { display: grid; gap: 12px; margin: 12px 0 }
footer { font-size: 12px }
header p { justify-content: flex-start }
.pair { display: flex; justify-content: space-between; align-items: baseline; gap: 10px }
.good { color: var(--good); --tint: var(--good-tint) }
.warn { color: var(--warn); --tint: var(--warn-tint) }
.bad { color: var(--bad); --tint: var(--bad-tint) }
.used { color: var(--accent); --tint: var(--used-tint) }
.calm { --tint: var(--track) }
.card, .tile { padding: 12px 14px; border: 1px solid var(--rule); border-radius: 10px;
  background: var(--card); overflow: hidden }

.tiles { display: flex; flex-wrap: wrap; gap: 12px }
.tile { flex: 1 1 100px }
.tile h2 { font-size: 13px; font-weight: 500 }
.tile > b { font-size: 24px }
.host { flex: 2.4 1 290px }
.bar { display: block; width: 100%; height: 6px; margin: 4px 0; border-radius: 3px;
  background: var(--track); fill: var(--accent); overflow: visible }
.bad .bar { fill: var(--bad) }
.bar line { stroke: var(--text); stroke-width: 2 }

#old { position: sticky; top: 0; z-index: 1; margin-bottom: 10px; padding: 10px 14px;
  border-radius: 10px; background: var(--bad); color: var(--card); font-weight: 600 }
#old:empty { display: none }
.old main { filter: grayscale(1); opacity: .6 }

#glance h2 { font-size: 18px }
#healthy { flex: none }
#glance nav { display: grid; gap: 6px; margin-top: 8px;
  grid-template-columns: repeat(auto-fill, minmax(clamp(76px, 11.5%, 170px), 1fr)) }
.chip { min-height: 43px; padding: 4px 6px; overflow: hidden; border-radius: 7px;
  background: var(--tint); font-size: 13px; text-decoration: none }
.chip span { display: inline-block; white-space: nowrap }
.chip small { overflow: hidden; text-overflow: ellipsis; white-space: nowrap }
.chip.calm { color: var(--dim) }
.chip.good { outline: 2px solid; outline-offset: -2px; font-weight: 600 }
.chip:focus-visible { outline: 2px solid var(--text) }
.banner.calm { border: 1px solid var(--rule); background: var(--card) }
.trouble em { color: var(--text); font-style: normal }
.trouble small { margin-top: 3px }

.gpus { display: grid; gap: 12px;
  grid-template-columns: repeat(auto-fit, minmax(min(100%, 290px), 1fr)) }
.gpus .card { display: flex; flex-direction: column }
.sick { border-color: var(--bad) }
.model { margin-bottom: 6px; font-size: 13px }
.verdict { padding: 1px 9px; border-radius: 10px; background: var(--tint, var(--track));
  font-size: 12px; font-weight: 600 }
.load { flex: none }
.load b { font-size: 22px }
.vitals { justify-content: flex-end; gap: 0 10px; font-size: 13px }
.plot { width: 100%; height: 64px; margin-top: 4px; overflow: visible; flex: none;
  background: repeating-linear-gradient(135deg, var(--rule) 0 1px, transparent 1px 6px) }
.plot path { fill: none; vector-effect: non-scaling-stroke }
.plot .seen { fill: var(--track) }
.plot .area { fill: var(--area) }
.plot .line { stroke: var(--accent); stroke-width: 1.2; stroke-linejoin: round }
.plot .half { stroke: var(--dim); stroke-dasharray: 2 4; opacity: .35 }
.axis { margin-top: 2px; font-size: 11px }
.instances { margin-top: 4px; padding-left: 10px; border-left: 2px solid var(--rule) }
.memory { margin-top: 6px; font-size: 13px }
.memory span + span { flex: none }
.note { margin-top: 6px; padding: 5px 9px; border-radius: 6px; background: var(--tint);
  font-size: 13px }
.note code { margin-right: 3px; font-weight: 700 }
.remedy { margin-top: 6px; font-size: 13px; overflow-wrap: anywhere }
.banner { margin: 0; padding: 10px 14px; border-radius: 10px; font-size: 14px }
ul { flex: 1; margin: 2px 0 8px; list-style: none; font-size: 13px }
li { margin-top: 6px }
.tag { display: inline-block; padding: 0 6px; border-radius: 4px; background: var(--track);
  color: var(--dim); font-size: 12px }
.tag bdi { color: var(--text) }
.card footer { padding-top: 6px; border-top: 1px solid var(--rule) }
.card footer code { display: block; font-size: 10.5px; user-select: all }

/* A shadow shows on each side where there is more. The cover that hides it moves with the content. */
.scroll { max-height: 280px; overflow: auto;
  background: linear-gradient(90deg, var(--card) 40%, transparent) left / 36px 100% local,
    linear-gradient(270deg, var(--card) 40%, transparent) right / 36px 100% local,
    linear-gradient(0deg, var(--card) 40%, transparent) bottom / 100% 36px local,
    linear-gradient(90deg, #80808080, transparent) left / 12px 100% scroll,
    linear-gradient(270deg, #80808080, transparent) right / 12px 100% scroll,
    linear-gradient(0deg, #80808080, transparent) bottom / 100% 12px scroll;
  background-repeat: no-repeat }
ol { padding-left: 28px }
table { width: 100%; border-collapse: collapse; font-size: 13px }
th, td { padding: 3px 0 3px 10px; border-top: 1px solid var(--rule); text-align: right;
  white-space: nowrap }
th:first-child { min-width: 4em; padding-left: 0; text-align: left; white-space: normal }
tbody th { font-weight: 500 }
thead th { position: sticky; top: 0; border: 0; background: var(--card); color: var(--dim);
  font-size: 12px; font-weight: 500 }
thead th:first-child::first-letter { text-transform: uppercase }
.halves, .figures, .pools { display: grid; gap: 12px;
  grid-template-columns: repeat(auto-fit, minmax(min(100%, 440px), 1fr)) }
.figures { gap: 12px 28px; margin: 10px 0 6px }
.pools { gap: 0 28px; grid-template-columns: repeat(auto-fill, minmax(min(100%, 280px), 1fr)) }
.choices { display: flex; flex-wrap: wrap; align-items: baseline; gap: 6px 12px; font-size: 13px }
.choices nav { display: flex; flex-wrap: wrap; border-radius: 7px; background: var(--track) }
.choices nav a { padding: 4px 9px; border-radius: 7px; color: inherit; text-decoration: none }
.choices nav [aria-current=true] { background: var(--accent); color: var(--card) }
figure svg { display: block; width: 100%; height: 170px; overflow: visible }
figure path { stroke: var(--rule); vector-effect: non-scaling-stroke }
figure rect { fill: var(--colour) }
th i { display: inline-block; width: 9px; height: 9px; margin-right: 6px; border-radius: 2px;
  background: var(--colour) }
.c0 { --colour: #3b7dd8 } .c1 { --colour: #e8923a } .c2 { --colour: #2fa584 }
.c3 { --colour: #a66bd0 } .c4 { --colour: #d9658f } .c5 { --colour: #c2b232 }
.c6 { --colour: #8a94a3 }
details { margin-top: 6px; font-size: 13px }
details[open] { padding-bottom: 6px; border-bottom: 1px solid var(--rule) }
summary { cursor: pointer }
#receipt p, details p { margin-top: 4px }
bdi, li, .chip, .card > p { overflow-wrap: anywhere }
.who { color: inherit; text-decoration: none }
.who b { color: var(--accent) }
.who:hover b { text-decoration: underline }
input, button { padding: 3px 8px; border: 1px solid var(--rule); border-radius: 7px;
  background: var(--card); color: inherit; font: inherit }
button { background: var(--track); cursor: pointer }

.cuda dl { columns: 290px; column-gap: 32px; font-size: 13px }
.cuda .pair { padding: 3px 0; border-top: 1px solid var(--rule); break-inside: avoid }
.cuda dd { text-align: right }
@media (max-width: 480px) {
  th, td { padding-left: 6px }
  .plot { height: 36px }
  .card footer code + code { display: none } }
.empty { padding: 40px 16px; text-align: center }
)css";

}  // namespace gputally
