# Answers each line of JSON on its input with one line of JSON. See powershell.py.
using namespace System.Management.Automation.Language

[Console]::OutputEncoding = [Text.UTF8Encoding]::new($false)

function Get-Value($node) {
    if ($node -is [ArrayLiteralAst]) { $node.Elements | ForEach-Object { Get-Value $_ } }
    elseif ($node -is [ConstantExpressionAst]) { "$($node.Value)" }
    else { $node.Extent.Text }
}

function Read-Command($command) {
    $name = $command.GetCommandName()
    $paths = @()
    if ($name -and $name -notmatch '^(git|rg)(\.exe)?$') {
        $bound = [StaticParameterBinder]::BindCommand($command, $true)
        if ($bound.BindingExceptions.Count) { $paths = $null }
        else {
            $paths = @('Path', 'LiteralPath' |
                Where-Object { $bound.BoundParameters.ContainsKey($_) } |
                ForEach-Object { Get-Value $bound.BoundParameters[$_].Value })
        }
    }
    @{
        text = $command.Extent.Text
        words = @($command.CommandElements | ForEach-Object { Get-Value $_ })
        paths = $paths
        redirections = @($command.Redirections | ForEach-Object { $_.Extent.Text })
    }
}

while ($null -ne ($given = [Console]::In.ReadLine())) {
    $question = ConvertFrom-Json $given
    if ($question.folder) {
        Set-Location -LiteralPath $question.folder
        $printed = try { & ([scriptblock]::Create($question.line)) *>&1 | Out-String -Width 500 }
        catch { "$_" }
        $answer = @{ printed = "$printed" }
    } else {
        $errors = $null
        $tree = [Parser]::ParseInput($question.line, [ref]$null, [ref]$errors)
        $nodes = $tree.FindAll({ $true }, $true)
        $answer = @{
            errors = @($errors | ForEach-Object ErrorId)
            nodes = @($nodes | ForEach-Object { $_.GetType().Name })
            commands = @($nodes | Where-Object { $_ -is [CommandAst] -and -not $errors } |
                ForEach-Object { Read-Command $_ })
        }
    }
    [Console]::Out.WriteLine((ConvertTo-Json $answer -Depth 5 -Compress))
}
