// With package.json, this makes the folder a VS Code extension. It starts `mdplang lsp` for .mdp files.
const { LanguageClient } = require("vscode-languageclient/node");

const client = new LanguageClient("mdplang", { command: "mdplang", args: ["lsp"] }, { documentSelector: ["mdp"] });
exports.activate = () => client.start();
exports.deactivate = () => client.stop();
