// JupyterLab shows the class report in a frame that may run no script and open no tab, so a marking
// page could save nothing there. This opens the report's links from outside. Only addresses that
// report_links.py answers are opened.
(() => {
  function follow(event, files) {
    const link = event.target.closest("a[href]");
    if (!link) return;
    const written = link.getAttribute("href");
    const address = new URL(link.href);
    if (written.startsWith("#")) {
      event.preventDefault(); // or the frame would load the report again, out of our reach
      link.ownerDocument.getElementById(written.slice(1))?.scrollIntoView();
    } else if (address.href.startsWith(files) && address.searchParams.has("nncourse")) {
      event.preventDefault();
      window.open(address, "_blank", "noopener");
    }
  }

  // JupyterLab hides an untrusted frame from us too. Only the course's own reports/ are let into
  // view, since no student can put a file there. They still run no script.
  function keepInView(viewer, { path }) {
    const { nncourseReports } = JSON.parse(document.getElementById("jupyter-config-data").text);
    if (path.replace(/\/[^/]*$/, "") !== nncourseReports) return;
    const admit = () => viewer.trusted || (viewer.content.sandbox = ["allow-same-origin"]);
    viewer.trustedChanged.connect(admit);
    admit();
  }

  function activate(app) {
    app.docRegistry.addWidgetExtension("HTML Viewer", { createNew: keepInView });
    const files = new URL("files/", app.serviceManager.serverSettings.baseUrl).href;
    const watch = ({ target }) => {
      const page = target.contentDocument;
      if (page?.querySelector('meta[name="nncourse-report"]')) {
        page.addEventListener("click", (event) => follow(event, files));
      }
    };
    document.addEventListener("load", watch, true);
  }

  // The form in which JupyterLab loads a prebuilt extension. This one needs no building.
  const plugin = { id: "nncourse:report-links", autoStart: true, activate };
  (window._JUPYTERLAB ??= {}).nncourse = { init() {}, get: async () => () => plugin };
})();
